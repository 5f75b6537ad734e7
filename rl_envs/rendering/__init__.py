"""Pictures of environments, imported only when one is drawn."""
