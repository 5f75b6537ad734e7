"""From the forms in which people write MDPs to the arrays that `MDP` takes."""
