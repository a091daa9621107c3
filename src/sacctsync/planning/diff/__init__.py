"""What differs between the wanted state and the live one, before any guard has its say."""
