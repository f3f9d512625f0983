"""Working with other libraries. Each of them is imported only on use."""
