"""Everything that knows PyTorch. The rest of the probe imports nothing from here."""
