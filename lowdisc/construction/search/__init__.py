"""The component-by-component search: choosing each component exactly, at the least precision that can."""
