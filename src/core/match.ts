/** Calls the case that the field `tag` of `value` names. Each member of the union must have a case. */
export function match<Union extends Record<Tag, string>, Tag extends string, Result>(
  value: Union,
  tag: Tag,
  cases: { [Name in Union[Tag]]: (member: Union & Record<Tag, Name>) => Result },
): Result {
  return cases[value[tag]](value);
}
