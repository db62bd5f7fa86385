package vnnlib

import (
	"errors"
	"fmt"
	"strings"
)

const deepest = 100 // nesting of brackets

// An expression is a word, or a list in brackets.
type expression struct {
	word string
	list []expression
	line int
}

// head is the word that a list begins with, or "".
func (e expression) head() string {
	if len(e.list) == 0 {
		return ""
	}
	return e.list[0].word
}

func (e expression) errorf(format string, args ...any) error {
	return fmt.Errorf("line %d: %w", e.line, fmt.Errorf(format, args...))
}

// eachCommand calls f with each outermost list of a text.
func eachCommand(text string, f func(expression) error) error {
	var open []expression
	text = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text) // Any line break ends a comment.
	for line := 1; text != ""; {
		here, length := expression{line: line}, 1
		switch text[0] {
		case '\n':
			line++
		case ' ', '\t':
		case ';':
			comment, _, _ := strings.Cut(text, "\n")
			length = len(comment)
		case '(':
			if open = append(open, here); len(open) > deepest {
				return here.errorf("its brackets are nested over %d deep", deepest)
			}
		case ')':
			if len(open) == 0 {
				return here.errorf("a bracket closes that was not opened")
			}
			closed := open[len(open)-1]
			if open = open[:len(open)-1]; len(open) > 0 {
				open[len(open)-1].list = append(open[len(open)-1].list, closed)
			} else if err := f(closed); err != nil {
				return err
			}
		default:
			if length = strings.IndexAny(text, " \t\n;()"); length < 0 {
				length = len(text)
			}
			if here.word = text[:length]; len(open) == 0 {
				return here.errorf("%.20q stands outside any brackets, so this is no VNN-LIB property", here.word)
			}
			open[len(open)-1].list = append(open[len(open)-1].list, here)
		}
		text = text[length:]
	}
	if len(open) > 0 {
		return errors.New("it ends inside brackets, so it may be cut short")
	}
	return nil
}
