"""`fedfair predict`: a saved model's answers for new rows."""
