"""Is an entity's index known to be right? If not, why not, and what would mend it?"""
