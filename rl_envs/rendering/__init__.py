"""What pictures share, and those of any MDP. All but `text` are imported only when one is drawn."""
