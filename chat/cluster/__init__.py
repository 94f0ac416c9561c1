"""What several machines need beyond the rows. Only `agreement` loads without the extra."""
