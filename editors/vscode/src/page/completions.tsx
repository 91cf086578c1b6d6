import { useEffect, useState } from "preact/hooks";
import type { Completion } from "../shared/messages.js";
import { listen, post } from "./host.js";

export interface Completing {
  options: Completion[];
  active: number;
  move(by: number): void;
  close(): void;
}

/** Asks the extension for the completions of a word. A reply for an older word is ignored. */
export function useCompletions(word: string | undefined): Completing {
  const [found, setFound] = useState<{ word: string; options: Completion[] }>();
  const [active, setActive] = useState(0);
  useEffect(() => {
    if (word === undefined) return;
    post({ type: "complete", word });
    return listen((message) => {
      if (message.type !== "completions" || message.word !== word) return;
      setFound({ word, options: message.completions });
      setActive(0);
    });
  }, [word]);
  const options = found && found.word === word ? found.options : [];
  return {
    options,
    active,
    move: (by) => setActive((active + by + options.length) % options.length),
    close: () => setFound(undefined),
  };
}

interface Props {
  completing: Completing;
  onChoose: (completion: Completion) => void;
}

export function CompletionList({ completing: { options, active }, onChoose }: Props) {
  useEffect(() => {
    document.getElementById(`completion-${active}`)?.scrollIntoView({ block: "nearest" });
  }, [active]);
  if (options.length === 0) return null;
  return (
    <ul id="completions" role="listbox" aria-label="Completions">
      {options.map((option, index) => (
        <li
          id={`completion-${index}`}
          role="option"
          aria-selected={index === active}
          onMouseDown={(event) => {
            event.preventDefault();
            onChoose(option);
          }}
        >
          {option.text} <span class="detail">{option.detail}</span>
        </li>
      ))}
    </ul>
  );
}
