def loudly(text):
    if text == "Poison":
        raise ValueError("poisoned")
    return text.upper()
