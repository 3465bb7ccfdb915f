"""Group-fairness gaps, and which rows to acquire to close them: functions on arrays, with no federation."""
