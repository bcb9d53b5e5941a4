//go:build !cgo

package main

func double(n int) int { return 2 * n }
