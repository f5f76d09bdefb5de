"""`bayesclf.validate`, its result and its page."""
