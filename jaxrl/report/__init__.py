"""What people read: progress, tables and the reference."""
