"""From selectors and Arrow types to the plan of each tensor."""
