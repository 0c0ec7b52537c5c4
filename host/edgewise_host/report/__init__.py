"""The HTML report. An archive or recording becomes stretches, these become plain data, and the page draws that."""
