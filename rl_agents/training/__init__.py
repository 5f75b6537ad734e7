"""What all agents share: `predict`, `learn`, callbacks, logs, hooks and `State`."""
