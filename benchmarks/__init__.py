"""Timings and studies. docs/performance.md says what each one measures, and how to run it."""
