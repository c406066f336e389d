"""Tables that list their own files and declare their schema: Delta, Iceberg and pyarrow's."""
