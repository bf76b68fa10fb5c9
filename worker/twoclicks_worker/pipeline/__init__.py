"""From labelled images to masks, models and predictions. No database."""
