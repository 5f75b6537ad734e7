"""Pictures of environments. All but `text` are imported only when one is drawn."""
