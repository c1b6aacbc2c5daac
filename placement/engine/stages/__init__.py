"""The stages of one attempt: filtering, candidates, selection and division."""
