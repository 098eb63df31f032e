"""DuckDB: schema, migrations, incremental load and the history that a run reads."""
