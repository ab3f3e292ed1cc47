"""`make chaos`: kills a migration and its rollback at every write, then runs them on a bad network."""
