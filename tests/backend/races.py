"""A detector of data races, for kernels that run as plain Python, one GPU thread after another.

Threads are never synchronised within a launch. So an element that one thread writes may be neither read
nor written by another, in whatever order they run. Only `deposit` may be shared, since it is atomic.
"""

import numpy as np

READ, WRITE, DEPOSIT = "reads", "writes", "deposits to"


class DataRace(AssertionError):
    pass


class AccessLog:
    """Who has touched each address during one launch."""

    def __init__(self, kernel_name):
        self.thread = None
        """The (block, lane) that is running."""
        self._kernel_name, self._accesses = kernel_name, {}

    def record(self, address, access, array_name, index):
        earlier = self._accesses.setdefault(address, {})
        for other_access, threads in earlier.items():
            if (access == WRITE or access != other_access) and (others := threads - {self.thread}):
                raise DataRace(
                    f"{self._kernel_name}: (block, lane) {self.thread} {access} {array_name}{list(index)}, "
                    f"which {min(others)} {other_access}"
                )
        earlier.setdefault(access, set()).add(self.thread)


class WatchedArray:
    """A kernel's array argument. Accesses are logged by address, so two views of one array are one."""

    def __init__(self, array, name, log):
        self._array, self._name, self._log, self._start = array, name, log, array.ctypes.data
        self.shape, self.size = array.shape, array.size

    def __len__(self):
        return len(self._array)

    def _element(self, index, access):
        index = tuple(map(int, index)) if isinstance(index, tuple) else (int(index),)
        address = self._start
        for i, length, stride in zip(index, self.shape, self._array.strides, strict=True):
            if not 0 <= i < length:  # Compiled code checks no bounds.
                raise IndexError(f"{self._name}{list(index)} is outside the shape {self.shape}")
            address += i * stride
        self._log.record(address, access, self._name, index)
        return index

    def __getitem__(self, index):
        value = self._array[self._element(index, READ)]
        # To both compilers a literal integer has 64 bits, but NumPy would narrow it in a sum with an int32.
        return np.int64(value) if isinstance(value, np.int32) else value

    def __setitem__(self, index, value):
        self._array[self._element(index, WRITE)] = value

    def deposit(self, index, value):
        self._array[self._element(index, DEPOSIT)] += value


def watch(function, arguments):
    """A new log, and a kernel's arguments after `first` and `last`, with each array reporting to it."""
    log, names = AccessLog(function.__name__), function.__code__.co_varnames[2:]
    return log, [
        WatchedArray(value, name, log) if isinstance(value, np.ndarray) and value.ndim else value
        for name, value in zip(names, arguments, strict=False)
    ]
