"""The study file: what it declares, and how it is loaded and checked."""
