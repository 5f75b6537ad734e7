"""Single calls, at three sizes, through each interface: for finding gaps."""
