"""Checking annotations at run time. beartype is imported only once a check needs it."""

from typedtensor._checking.decorator import checked
from typedtensor._checking.expectations import dim, expect, expect_shape, matches
from typedtensor._checking.packages import check_package

__all__ = ["check_package", "checked", "dim", "expect", "expect_shape", "matches"]
