"""Runs a module as `python -m` does, but collects no garbage during its imports, which make next to none."""

import gc
import sys
from importlib import import_module
from runpy import run_module

if __name__ == "__main__":
    gc.disable()
    import_module(module := sys.argv.pop(1))
    del sys.modules[module]
    gc.freeze()  # Later collections would walk all that was imported, too.
    gc.enable()
    run_module(module, run_name="__main__", alter_sys=True)
