"""The machinery behind the planners. It works on `SparseModel`s and checks no argument."""
