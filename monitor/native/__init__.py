"""Everything that depends on the inner workings of Numba or yyjson."""
