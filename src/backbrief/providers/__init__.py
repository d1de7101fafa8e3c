"""Model calls on behalf of the whole fleet, which shares providers' outages, slots and daily caps."""
