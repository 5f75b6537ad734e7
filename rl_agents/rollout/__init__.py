"""The rollout loop, which gathers steps and then follows the policy gradient: REINFORCE and actor-critic."""
