"""Where the scheduling loop gets its work and keeps its results: SQL, or memory."""
