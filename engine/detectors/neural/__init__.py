"""The five neural models of the ECoLAD paper, and the training code that they share with PaAno."""
