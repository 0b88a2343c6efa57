"""Finds the packages. pyproject.toml holds all else, but cannot add `conf/` to those it finds."""

from setuptools import find_packages, setup

ROOTS = ("hrl", "planners", "discriminators", "experiments")

setup(packages=["hrl.conf", *find_packages(include=[*ROOTS, *(f"{root}.*" for root in ROOTS)])])
