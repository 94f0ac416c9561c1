"""A plugin whose tool has a side effect that can be counted from outside."""
