"""The tour of the course: three MDPs learned beside their exact values, and a page made from the examples."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
