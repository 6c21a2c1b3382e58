"""Which files a watched command runs, so that an approval can be tied to their content."""
