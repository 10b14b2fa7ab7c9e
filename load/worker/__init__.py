"""What runs inside locust, and the plan that it is given."""
