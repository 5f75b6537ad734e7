"""What all agents share: the SB3 base class, stepping, callbacks, schedules and saving."""
