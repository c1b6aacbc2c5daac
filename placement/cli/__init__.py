"""The `placement` command. `main` lists the commands, and each of them calls the service layer and prints the result.

`--help` must answer at once, and pydantic, SQLAlchemy and numpy each take longer than that to import. So every module
that `main` imports takes the rest of the program, and `tables` and `reports`, inside the functions that need them.
"""
