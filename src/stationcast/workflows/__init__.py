"""What each command does, as a public function."""
