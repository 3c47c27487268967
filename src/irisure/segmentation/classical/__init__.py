"""Steps common to the Mahadeo and Hu segmenters: circle search, eyelid fitting and occlusion detection."""
