"""Record scoring on a stream: the reference set, its generations, and the alerts that follow from them."""
