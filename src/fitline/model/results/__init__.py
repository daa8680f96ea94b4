"""Results with labels: coefficient tables, tests of hypotheses, and tables for papers."""
