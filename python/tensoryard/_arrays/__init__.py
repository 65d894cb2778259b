"""Array: its methods, operators, indexing, iteration and printing, and other libraries' arrays."""
