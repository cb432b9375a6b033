"""The embedding model, and the job that gives index entries their vectors."""
