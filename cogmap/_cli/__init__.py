"""The work behind the `cogmap` command. `cogmap/__main__.py` holds its flags."""
