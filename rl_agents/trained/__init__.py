"""What is done with a trained model: opening its file, scoring it, and watching it play."""
