"""Which sales are not market sales: one rule for fitting, comparables and ratio studies."""
