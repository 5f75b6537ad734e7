"""The tour of the course: three MDPs learned beside their exact values, and a page made from the examples."""
