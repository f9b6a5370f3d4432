"""The ops, one file per family. An op and its gradient stand together."""
