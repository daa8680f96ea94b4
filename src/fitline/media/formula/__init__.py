"""The search for the parameters that `saturate` and `carryover` leave open in a formula."""
