import os

# The tests start many processes, and each would otherwise compile all that it imports again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
